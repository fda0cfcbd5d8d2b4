"""What a job reads, and how it tells what is new: files, Kafka topics, Spark tables and tables in memory."""
