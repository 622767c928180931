STACK_PARTS = ["apps.system.part.System"]
