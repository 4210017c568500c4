package sample;

import org.testng.annotations.*;

public class BrokenProviderTest {
    @DataProvider public Object[][] volts() { throw new IllegalStateException("table missing"); }

    @Test public void boots() {}
    @Test(dataProvider = "volts") public void rail(int volts) {}
}
