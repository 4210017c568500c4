module.exports = {
  cache: false,
  transform: {},
  verbose: true,
  reporters: [
    "default",
    ["jest-junit", { outputDirectory: "reports" }],
    ["jest-ctrf-json-reporter", { outputDir: "reports" }],
  ],
};
