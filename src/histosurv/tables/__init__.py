"""Tables as people save them: reading, writing, and the numbers and dates in their cells."""
