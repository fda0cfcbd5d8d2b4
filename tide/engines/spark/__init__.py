"""The engine on Spark. No other package but `tide.files.hadoop` imports PySpark."""
