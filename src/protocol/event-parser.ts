import { parseStored } from '../system/files.ts';
import { eventSchema, type LogEvent } from './events.ts';

// A line as lea writes it has its time, then what happened, then its place in the chain.
const OPENING = /^\{"version":1,"time":"[\dTZ:.-]{24}",/;
const [TIME_START, TIME_END] = [21, 45];
const LINK = /^,"seq":[1-9]\d*,"prev":"\w{32}","hash":"\w{32}"\}$/;
const SHORTEST_LINK = 93;
const MOST_REMEMBERED = 2_000;

/** Gives a function that reads a log's lines. A long log says the same few things, so each is parsed only once. */
export function eventParser(): (line: string) => LogEvent | undefined {
  const known = new Map<string, LogEvent>();
  return (line) => {
    const link = line.lastIndexOf(',', line.length - SHORTEST_LINK);
    if (!OPENING.test(line) || !LINK.test(line.slice(link))) return parseStored(line, eventSchema);
    const [time, substance] = [line.slice(TIME_START, TIME_END), line.slice(TIME_END, link)];
    const earlier = known.get(substance);
    if (earlier) return { ...earlier, time };
    const event = parseStored(line, eventSchema);
    if (known.size >= MOST_REMEMBERED) known.clear();
    if (event?.time === time) known.set(substance, { ...event });
    return event;
  };
}
