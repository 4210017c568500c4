package sample;

import org.testng.annotations.*;

public class StopTest {
    @Test(priority = 1) public void before() {}
    @Test(priority = 2) public void middle() throws Exception { Support.stopRun(); }
    @Test(priority = 3) public void after() {}
}
