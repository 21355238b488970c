package recorder;

import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.memory.ChatMemory;
import org.springframework.ai.tool.annotation.Tool;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/** One turn of a conversation, with one tool. The arguments are its id and the prompt. */
@SpringBootApplication
public class Stocktaker {
    public static class Shelves {
        @Tool(name = "inspect_shelf", description = "List what a shelf holds.")
        public String inspect(String shelf) {
            return "Shelf " + shelf + " holds boxes";
        }
    }

    public static void main(String[] args) {
        try (var context = SpringApplication.run(Stocktaker.class)) {
            var request = context.getBean(ChatClient.Builder.class).build().prompt(args[1]).tools(new Shelves());
            request.advisors(advisors -> advisors.param(ChatMemory.CONVERSATION_ID, args[0])).call().content();
        }
        System.exit(0);
    }
}
