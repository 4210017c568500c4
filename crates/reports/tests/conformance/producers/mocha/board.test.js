const assert = require("node:assert");

const mode = process.env.STOP_MODE;
let attemptCount = 0;

describe("board", () => {
  after(() => assert.notEqual(mode, "after_hook"));
  it("before", () => {});
  it("middle", () => {
    if (mode === "retry") assert.equal(++attemptCount, 3);
    assert.notEqual(mode, "mixed");
  });
  it("after", function () {
    if (mode === "mixed") this.skip();
  });
});
