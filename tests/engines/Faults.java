import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.TaskContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/**
 * Strikes the first task of a stage when its work is done and cached, but not yet reported. The job's local properties
 * say how (fault.kind), in jobs of which description (fault.jobs), and where to leave a file as proof (fault.proof).
 */
public class Faults implements SparkPlugin, ExecutorPlugin {
  @Override public DriverPlugin driverPlugin() { return null; }

  @Override public ExecutorPlugin executorPlugin() { return this; }

  @Override public void onTaskStart() {
    TaskContext task = TaskContext.get();
    String jobs = task.getLocalProperty("fault.jobs");
    String description = String.valueOf(task.getLocalProperty("spark.job.description"));
    if (jobs != null && description.matches(jobs) && task.partitionId() == 0 && task.attemptNumber() == 0) {
      task.addTaskCompletionListener(Faults::strike);
    }
  }

  private static void strike(TaskContext task) {
    switch (task.getLocalProperty("fault.kind")) {
      case "fail":
        prove(task);
        throw new IllegalStateException("This task fails on purpose.");
      case "halt": // once, and in a job's last stage, which writes no shuffle
        if (task.taskMetrics().shuffleWriteMetrics().recordsWritten() == 0 && prove(task)) {
          Runtime.getRuntime().halt(1);
        }
        break;
      default: // stall until a speculative copy wins. Spark makes none of a stage's only task.
        for (int waits = 0; waits < 500 && task.numPartitions() > 1 && !task.isInterrupted(); waits++) {
          LockSupport.parkNanos(10_000_000);
        }
        if (task.isInterrupted()) {
          prove(task);
        }
    }
  }

  /** Leaves the proof, and returns whether this task is the first to do so. */
  private static boolean prove(TaskContext task) {
    try {
      return new File(task.getLocalProperty("fault.proof")).createNewFile();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
