"""Other schedulers' objects, and their translation into the forms that Moorage logs."""
