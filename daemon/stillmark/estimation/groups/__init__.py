"""What the members of a group say of each other: their epochs, their shared movement, a silent one's value."""
