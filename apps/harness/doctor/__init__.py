"""Finding what makes pi reject or misuse its configuration."""
