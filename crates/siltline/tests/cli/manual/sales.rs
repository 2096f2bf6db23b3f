//! The shop that the manual's examples speak of.

use crate::support::Project;
use crate::support::sqlite::{execute, table};

const DATABASE: &str = "
    CREATE TABLE customers (id INTEGER PRIMARY KEY, country TEXT);
    INSERT INTO customers VALUES (1, 'NO'), (2, 'SE');
    CREATE TABLE forgotten (id INTEGER PRIMARY KEY);
    INSERT INTO forgotten VALUES (2);
    CREATE TABLE orders AS SELECT * FROM customers;
    CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer_id INTEGER, ship_to_id INTEGER, status TEXT, amount INTEGER,
        discount INTEGER, disputed BOOLEAN, issued_on DATE, updated_at TIMESTAMP);
    INSERT INTO invoices VALUES
        (5, 1, 1, 'paid', 500, 0, 0, '2001-01-01', '2024-01-01 10:00:00'),
        (6, 1, 1, 'void', 600, 0, 0, date(), '2024-01-02 10:00:00'),
        (7, 1, 2, 'paid', 7000, 70, 0, date(), '2024-01-03 10:00:00'),
        (8, 2, 2, 'open', 800, 0, 0, date(), '2024-01-04 10:00:00'),
        (9, 2, 2, 'open', 900, 0, 1, date(), '2024-01-05 10:00:00')";

pub const SOURCE: &str = "[sources.shop]\nurl = \"sqlite:shop.db\"\n";
pub const IDS: &str = "SELECT id FROM Sales.invoices ORDER BY id";

/// Gives a project that has [`SOURCE`] the shop's tables, and loads them. `invoices` defines that table.
pub fn load_into(project: &Project, invoices: &str) {
    let plain = |name| table(name, "").replace("\"db\"", "\"shop\"");
    project.write("schemas/Sales.toml", [&plain("customers"), &plain("orders"), invoices].concat());
    project.write("schemas/Privacy.toml", plain("forgotten"));
    execute(project, DATABASE);
    project.silt(&["load"]).ok();
}

pub fn loaded(invoices: &str) -> Project {
    let project = Project::new(SOURCE, "");
    load_into(&project, invoices);
    project
}
