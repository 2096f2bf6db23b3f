CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT, updated_at TIMESTAMP);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers, sku TEXT, quantity INTEGER, status TEXT,
    ordered_on DATE, updated_at TIMESTAMP
);
CREATE INDEX orders_by_change ON orders (updated_at);

WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 500)
INSERT INTO customers
SELECT n, 'Customer ' || n,
       CASE n * n % 7 WHEN 0 THEN 'Japan' WHEN 1 THEN 'Brazil' WHEN 2 THEN 'Kenya' ELSE 'Norway' END,
       datetime('now', (n - 1600) || ' days')
FROM numbers;

-- Three years of orders, one every half hour or so, up to yesterday.
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 50000),
     stamped AS (SELECT n, datetime('now', '-1 day', ((n - 50000) * 1890) || ' seconds') AS time FROM numbers)
INSERT INTO orders
SELECT n, n * 37 % 500 + 1, 'TEA-' || (n % 3 + 1), n % 7 + 1, 'shipped', date(time), time FROM stamped;
