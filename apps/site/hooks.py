SWITCHES = ["apps.site.switches.mode"]
