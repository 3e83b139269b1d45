"""Device selectors in CEL. Import `program` only once one is met: it loads the library."""
