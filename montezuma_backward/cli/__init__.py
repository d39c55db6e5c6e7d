"""What the commands share: reading arguments and reporting mistakes."""
