"""A sweep as one HTML file that needs no other."""
