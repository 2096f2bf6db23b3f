//! Queries, SQL views, formulas, joins and DDM.
