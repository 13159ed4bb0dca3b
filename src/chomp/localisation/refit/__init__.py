"""The likelihood test of each source given the others, and the search by that test."""
