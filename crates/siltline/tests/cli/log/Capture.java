import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.Header;
import io.debezium.engine.format.Avro;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Properties;

/**
 * Runs a Debezium connector, and prints each message as one line: topic, key, value, and the name
 * and value of each header, in base64 and separated by commas.
 *
 * <p>Arguments: json or avro, and a file of connector properties.
 */
public class Capture {
    public static void main(String[] arguments) throws Exception {
        Properties properties = new Properties();
        properties.load(new FileReader(arguments[1]));
        if (arguments[0].equals("avro")) {
            DebeziumEngine.create(Avro.class, Avro.class, Json.class).using(properties)
                    .notifying(event -> print(event)).using(Capture::ended).build().run();
        } else {
            DebeziumEngine.create(Json.class, Json.class, Json.class).using(properties)
                    .notifying(event -> print(event)).using(Capture::ended).build().run();
        }
    }

    private static void ended(boolean succeeded, String message, Throwable error) {
        System.err.println(message);
        if (error != null) {
            error.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }

    private static void print(ChangeEvent<?, ?> event) {
        StringBuilder line = new StringBuilder(encode(event.destination()));
        line.append(',').append(encode(event.key())).append(',').append(encode(event.value()));
        for (Header<Object> header : event.headers()) {
            line.append(',').append(encode(header.getKey())).append(',').append(encode(header.getValue()));
        }
        System.out.println(line);
    }

    private static String encode(Object part) {
        if (part == null) {
            return "";
        }
        byte[] bytes = part instanceof byte[] raw ? raw : part.toString().getBytes(StandardCharsets.UTF_8);
        return Base64.getEncoder().encodeToString(bytes);
    }
}
