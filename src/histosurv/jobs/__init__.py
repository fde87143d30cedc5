"""What each rule does: check the key, call its stage, and rename the result into place."""
