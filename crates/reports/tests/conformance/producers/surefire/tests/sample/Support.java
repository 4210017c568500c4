package sample;

import java.nio.file.Files;
import java.nio.file.Path;

final class Support {
    /** Stops the run in the way that $STOP_MODE names. */
    static void stopRun() throws Exception {
        switch (System.getenv("STOP_MODE")) {
            case "exit" -> System.exit(0);
            case "halt" -> Runtime.getRuntime().halt(134);
            case "hang" -> Thread.sleep(20_000);
            case "signal" -> {
                Files.createFile(Path.of(System.getenv("MARKER_FILE")));
                Thread.sleep(60_000);
            }
            default -> throw new AssertionError("wrong voltage");
        }
    }
}
