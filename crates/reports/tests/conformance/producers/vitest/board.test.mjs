import { afterAll, expect, test } from "vitest";

const mode = process.env.STOP_MODE;
let attemptCount = 0;

afterAll(() => expect(mode).not.toBe("after_all"));
test("before", () => {});
test("middle", async () => {
  if (mode === "unhandled_rejection") Promise.reject(new Error("port stuck"));
  await new Promise((resolve) => setTimeout(resolve, 50));
  if (mode === "retry") expect(++attemptCount).toBe(3);
  expect(mode).not.toBe("bail");
});
test("after", () => {});
