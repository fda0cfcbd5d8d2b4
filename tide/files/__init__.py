"""Local disk and Hadoop file systems behind one interface, and the rule for where Tide may write."""
