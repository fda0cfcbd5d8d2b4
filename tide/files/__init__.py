"""Local disk, object stores and Hadoop file systems behind one interface, and the rule for where Tide may write."""
