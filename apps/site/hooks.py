SWITCHES = ["apps.site.actions.mode_switch"]
