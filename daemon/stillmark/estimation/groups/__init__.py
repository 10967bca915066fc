"""What the members of a group say of each other: their shared movement, and a silent one's value."""
