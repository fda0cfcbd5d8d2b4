// GraphX's PageRank on one sample: TIDE_SAMPLE is a Parquet file of src and dst. It prints its time and its top.
import org.apache.spark.graphx._

val pairs = spark.read.parquet(sys.env("TIDE_SAMPLE")).rdd.map(row => (row.getLong(0), row.getLong(1)))
val sample = Graph.fromEdgeTuples(pairs.repartition(sc.defaultParallelism), 0).cache()
sample.triplets.count()
val began = System.nanoTime()
val top = sample.staticPageRank(20).vertices.top(10)(Ordering.by(_._2))
val seconds = (System.nanoTime() - began) / 1e9
println(s"RESULT $seconds " + top.map { case (id, rank) => s"$id:${rank / sample.numVertices}" }.mkString(" "))
System.exit(0)
