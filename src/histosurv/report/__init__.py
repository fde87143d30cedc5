"""The report stage: it only draws what the earlier stages wrote."""
