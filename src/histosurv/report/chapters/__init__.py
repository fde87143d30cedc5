"""What the report says. Each function turns stored results into sections."""
