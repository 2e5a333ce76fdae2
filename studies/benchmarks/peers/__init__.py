"""What a user would write without osrbench."""
