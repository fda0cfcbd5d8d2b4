"""Code that is written for one graph and run on all lanes: vertex programs, and functions of a sample."""
