"""How staff get in: the second step of a login, invitations and password resets."""
