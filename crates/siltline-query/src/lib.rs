//! SQL over Siltline tables: queries, views, formulas, joins.
