STACK_PARTS = ["apps.stack.production.part.Production"]
