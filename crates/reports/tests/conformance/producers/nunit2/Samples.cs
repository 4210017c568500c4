using System;
using NUnit.Framework;

namespace Sample
{
    public class Pass
    {
        [Test] public void Boot() { }
        [TestCase(3), TestCase(5)] public void Rail(int volts) { }
    }

    public class Mixed
    {
        [Test] public void Passes() { }
        [Test] public void Fails() { Assert.AreEqual(5, 2 + 2); }
        [Test, Ignore("no modem")] public void Ignored() { }
        [Test] public void Inconclusive() { Assert.Inconclusive("no reading"); }
        [Test] public void Invalid(int volts) { }
        [Test, Timeout(300)] public void Hangs() { System.Threading.Thread.Sleep(20000); }
    }

    public class Setup
    {
        [TestFixtureSetUp] public void Connect() { throw new Exception("port missing"); }
        [Test] public void Reads() { }
    }

    public class Teardown
    {
        [TestFixtureTearDown] public void Disconnect() { throw new Exception("port stuck"); }
        [Test] public void Reads() { }
    }
}
