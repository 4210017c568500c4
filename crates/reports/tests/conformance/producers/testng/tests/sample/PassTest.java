package sample;

import org.testng.annotations.*;

public class PassTest {
    @Test public void boots() {}
    @Test public void sleeps() {}
}
