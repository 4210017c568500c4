package sample;

import org.testng.IRetryAnalyzer;
import org.testng.ITestResult;

public class RetryTwice implements IRetryAnalyzer {
    private int retryCount;

    @Override
    public boolean retry(ITestResult result) { return ++retryCount <= 2; }
}
