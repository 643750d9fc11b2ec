/* A database and the logs beside it make sense only together, so they are covered, left out and put back as one. */

/** SQLite's, and DuckDB's. */
const LOG = /(?<=[^/])(-wal|-shm|-journal|\.wal)$/;
const DATABASE = /\.(db3?|sqlite3?|duckdb)$/;

/** The database that a log belongs to. Any other file stands for itself. */
export function databaseOf(path: string): string {
  return path.replace(LOG, '');
}

export function isLog(path: string): boolean {
  return LOG.test(path);
}

/** The databases among the names in one directory. */
export function databasesAmong(names: string[]): Set<string> {
  return new Set(names.filter((name) => isLog(name) || DATABASE.test(name)).map(databaseOf));
}
