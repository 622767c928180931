STACK_PARTS = ["apps.agent.part.RemoteMcpPart"]
