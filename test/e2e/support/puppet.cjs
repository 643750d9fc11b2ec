// A program on a terminal that prints each file say-N as it appears, and writes down its input and its size.
const { appendFileSync, existsSync, readFileSync, writeFileSync } = require('node:fs');

const { stdin, stdout } = process;
const noteSize = () => appendFileSync('sizes', `${stdout.columns}x${stdout.rows}\n`);
writeFileSync('input', '');
stdin.setRawMode(true).on('data', (bytes) => appendFileSync('input', bytes));
stdout.on('resize', noteSize);
noteSize();
console.log('ready');

let said = 0;
setInterval(() => {
  if (existsSync('exit')) process.exit(3);
  if (existsSync(`say-${said}`)) stdout.write(readFileSync(`say-${said++}`), () => writeFileSync('said', `${said}`));
}, 20);
