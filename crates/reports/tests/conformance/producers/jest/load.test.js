require("missing-driver");

describe("driver", () => {
  test("loads", () => {});
});
