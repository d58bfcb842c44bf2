// Has jest and vitest write a JSON report, however they are started. A gate loads this by NODE_OPTIONS.
const runner = /[\\/](jest|vitest)(\.m?js)?$/.exec(process.argv[1] || "");
const hasOwn = process.argv.some((word) => /^--(json|outputFile|listTests)/.test(word));
if (runner && !hasOwn && !process.env.TEAMGATE_LISTING) {
  process.env.TEAMGATE_LISTING = "1"; // a test may start the runner itself
  const report = `${__dirname}/${runner[1]}-${process.pid}.json`;
  const shown = process.argv.some((word) => word.startsWith("--reporter")) ? [] : ["--reporter=default"];
  const options =
    runner[1] === "jest"
      ? ["--json", `--outputFile=${report}`]
      : [...shown, "--reporter=json", `--outputFile.json=${report}`];
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}
