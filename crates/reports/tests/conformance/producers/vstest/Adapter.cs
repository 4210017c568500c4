// A minimal VSTest adapter, which needs no NuGet package. It runs the tests that $TESTS names.
using System;
using System.Collections.Generic;
using System.IO;
using System.Threading;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

[assembly: System.Runtime.Versioning.TargetFramework(".NETCoreApp,Version=v10.0")]

[FileExtension(".dll"), DefaultExecutorUri(ExecutorUri), ExtensionUri(ExecutorUri)]
public class Adapter : ITestDiscoverer, ITestExecutor
{
    const string ExecutorUri = "executor://sample";

    public void DiscoverTests(IEnumerable<string> sources, IDiscoveryContext context, IMessageLogger logger, ITestCaseDiscoverySink sink)
    {
        foreach (var test in ListTests(sources)) sink.SendTestCase(test);
    }

    public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle handle) =>
        RunTests(ListTests(sources), context, handle);

    public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle handle)
    {
        foreach (var test in tests)
        {
            handle.RecordStart(test);
            var result = new TestResult(test) { Outcome = TestOutcome.Passed, Duration = TimeSpan.FromMilliseconds(1) };
            switch (test.DisplayName)
            {
                case "Fails": (result.Outcome, result.ErrorMessage) = (TestOutcome.Failed, "wrong voltage"); break;
                case "Skips": (result.Outcome, result.ErrorMessage) = (TestOutcome.Skipped, "no modem"); break;
                case "Crashes": Environment.FailFast("null device"); break;
                case "Hangs": Thread.Sleep(60_000); break;
                case "Waits":
                    File.WriteAllText(Environment.GetEnvironmentVariable("MARKER_FILE"), "");
                    Thread.Sleep(60_000);
                    break;
                case "BreaksAdapter": throw new InvalidOperationException("adapter bug");
            }
            handle.RecordResult(result);
            handle.RecordEnd(test, result.Outcome);
        }
    }

    public void Cancel() { }

    static IEnumerable<TestCase> ListTests(IEnumerable<string> sources)
    {
        foreach (var source in sources)
            foreach (var name in Environment.GetEnvironmentVariable("TESTS").Split(',', StringSplitOptions.RemoveEmptyEntries))
                yield return new TestCase("Sample.Board." + name, new Uri(ExecutorUri), source) { DisplayName = name };
    }
}
