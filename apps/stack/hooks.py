STACK_PARTS = ["apps.stack.certificates.TlsPart"]
