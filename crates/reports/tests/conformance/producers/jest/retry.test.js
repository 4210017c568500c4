jest.retryTimes(2);
let attemptCount = 0;

describe("retry", () => {
  test("flaky", () => expect(++attemptCount).toBe(3));
  test("broken", () => expect(2 + 2).toBe(5));
  test("stable", () => {});
});
