-- The part of PostgreSQL 15's catalog that clients read. Arrays are JSON, held in blobs.

CREATE TABLE pg_namespace (oid int4, nspname text, nspowner int4 DEFAULT 10, nspacl "text[]");
CREATE TABLE pg_class (
    oid int4 PRIMARY KEY, relname text, relnamespace int4, relkind text, relam int4, relnatts int4, reltuples float8,
    relhasindex bool DEFAULT 0, relhastriggers bool DEFAULT 0, relowner int4 DEFAULT 10, reltype int4 DEFAULT 0,
    reloftype int4 DEFAULT 0, reltablespace int4 DEFAULT 0, reltoastrelid int4 DEFAULT 0, relpages int4 DEFAULT 0,
    relchecks int4 DEFAULT 0, relpersistence text DEFAULT 'p', relreplident text DEFAULT 'd',
    relhasrules bool DEFAULT 0, relhassubclass bool DEFAULT 0, relrowsecurity bool DEFAULT 0,
    relforcerowsecurity bool DEFAULT 0, relispartition bool DEFAULT 0, relisshared bool DEFAULT 0,
    relispopulated bool DEFAULT 1, relacl "text[]", reloptions "text[]", relpartbound text);
CREATE TABLE pg_attribute (
    attrelid int4, attnum int4, attname text, atttypid int4, atttypmod int4, attlen int4, attndims int4,
    attnotnull bool DEFAULT 0, atthasdef bool DEFAULT 0, attisdropped bool DEFAULT 0, attislocal bool DEFAULT 1,
    attidentity text DEFAULT '', attgenerated text DEFAULT '', attcompression text DEFAULT '',
    attstorage text DEFAULT 'p', attcollation int4 DEFAULT 0, attstattarget int4 DEFAULT -1,
    attinhcount int4 DEFAULT 0, attacl "text[]", attoptions "text[]", attfdwoptions "text[]",
    PRIMARY KEY (attrelid, attnum));
CREATE TABLE pg_type (
    oid int4 PRIMARY KEY, typname text, typlen int4, typcategory text, typelem int4, typarray int4, typinput text,
    typnamespace int4 DEFAULT 11, typowner int4 DEFAULT 10, typtype text DEFAULT 'b', typdelim text DEFAULT ',',
    typrelid int4 DEFAULT 0, typbasetype int4 DEFAULT 0, typtypmod int4 DEFAULT -1, typcollation int4 DEFAULT 0,
    typndims int4 DEFAULT 0, typnotnull bool DEFAULT 0, typisdefined bool DEFAULT 1, typdefault text);
CREATE TABLE pg_index (
    indexrelid int4, indrelid int4, indnatts int4, indnkeyatts int4, indkey "int4[]", indclass "int4[]",
    indoption "int4[]", indisprimary bool DEFAULT 1, indisunique bool DEFAULT 1, indisvalid bool DEFAULT 1,
    indisready bool DEFAULT 1, indisclustered bool DEFAULT 0, indisreplident bool DEFAULT 0,
    indisexclusion bool DEFAULT 0, indnullsnotdistinct bool DEFAULT 0, indexprs text, indpred text);
CREATE TABLE pg_constraint (
    oid int4, conname text, connamespace int4, contype text, conrelid int4, conindid int4, conkey "int4[]",
    confrelid int4, confkey "int4[]", contypid int4 DEFAULT 0, conparentid int4 DEFAULT 0,
    condeferrable bool DEFAULT 0, condeferred bool DEFAULT 0, convalidated bool DEFAULT 1,
    confupdtype text DEFAULT 'a', confdeltype text DEFAULT 'a', confmatchtype text DEFAULT 's', conbin text);
CREATE TABLE pg_description (objoid int4, classoid int4, objsubid int4, description text);
CREATE TABLE pg_am (oid int4, amname text, amtype text);
CREATE TABLE pg_database (
    datname text, oid int4 DEFAULT 5, datdba int4 DEFAULT 10, encoding int4 DEFAULT 6, datcollate text DEFAULT 'C',
    datctype text DEFAULT 'C', datlocprovider text DEFAULT 'c', daticulocale text, datistemplate bool DEFAULT 0,
    datallowconn bool DEFAULT 1, datconnlimit int4 DEFAULT -1, dattablespace int4 DEFAULT 0, datacl "text[]");
CREATE TABLE pg_roles (
    rolname text, oid int4 DEFAULT 10, rolsuper bool DEFAULT 0, rolinherit bool DEFAULT 1,
    rolcreaterole bool DEFAULT 0, rolcreatedb bool DEFAULT 0, rolcanlogin bool DEFAULT 1,
    rolreplication bool DEFAULT 0, rolbypassrls bool DEFAULT 0, rolconnlimit int4 DEFAULT -1, rolvaliduntil text);

INSERT INTO pg_namespace (oid, nspname) VALUES (11, 'pg_catalog');
INSERT INTO pg_am VALUES (2, 'heap', 't'), (403, 'btree', 'i');

-- These never have rows.
CREATE TABLE pg_attrdef (oid int4, adrelid int4, adnum int4, adbin text);
CREATE TABLE pg_auth_members (roleid int4, member int4);
CREATE TABLE pg_collation (oid int4, collname text, collnamespace int4);
CREATE TABLE pg_depend (classid int4, objid int4, objsubid int4, refclassid int4, refobjid int4, deptype text);
CREATE TABLE pg_enum (oid int4, enumtypid int4, enumsortorder float8, enumlabel text);
CREATE TABLE pg_extension (oid int4, extname text, extversion text, extnamespace int4);
CREATE TABLE pg_inherits (inhrelid int4, inhparent int4, inhseqno int4, inhdetachpending bool);
CREATE TABLE pg_matviews (schemaname text, matviewname text);
CREATE TABLE pg_opclass (oid int4, opcname text, opcdefault bool);
CREATE TABLE pg_policy (oid int4);
CREATE TABLE pg_proc (oid int4, proname text, pronamespace int4);
CREATE TABLE pg_publication (oid int4);
CREATE TABLE pg_range (rngtypid int4, rngsubtype int4, rngmultitypid int4);
CREATE TABLE pg_sequence (
    seqrelid int4, seqstart int8, seqincrement int8, seqmin int8, seqmax int8, seqcache int8, seqcycle bool);
CREATE TABLE pg_statistic_ext (oid int4);
CREATE TABLE pg_tablespace (oid int4, spcname text);
CREATE TABLE pg_trigger (oid int4);
CREATE TABLE pg_views (schemaname text, viewname text, viewowner text, definition text);
CREATE TABLE views (table_catalog text, table_schema text, table_name text, view_definition text);

CREATE VIEW pg_tables AS
    SELECT nspname AS schemaname, relname AS tablename, rolname AS tableowner, NULL AS tablespace,
        relhasindex AS hasindexes
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace, pg_roles WHERE relkind = 'r';

-- information_schema
CREATE VIEW schemata AS
    SELECT datname AS catalog_name, nspname AS schema_name, rolname AS schema_owner
    FROM pg_namespace, pg_database, pg_roles;
CREATE VIEW tables AS
    SELECT datname AS table_catalog, schemaname AS table_schema, tablename AS table_name, 'BASE TABLE' AS table_type,
        'NO' AS is_insertable_into
    FROM pg_tables, pg_database;
CREATE VIEW columns AS
    SELECT datname AS table_catalog, nspname AS table_schema, relname AS table_name, attname AS column_name,
        attnum AS ordinal_position, NULL AS column_default, 'YES' AS is_nullable,
        iif(attndims > 0, 'ARRAY', format_type(atttypid, -1)) AS data_type, NULL AS character_maximum_length,
        iif(atttypmod > 0, (atttypmod - 4) >> 16, iif(typcategory = 'N' AND typname LIKE 'int%',
            typlen * 8)) AS numeric_precision,
        iif(atttypmod > 0, (atttypmod - 4) & 65535, iif(typcategory = 'N' AND typname LIKE 'int%', 0)) AS numeric_scale,
        iif(typcategory = 'D', iif(typname = 'date', 0, 6)) AS datetime_precision, 'pg_catalog' AS udt_schema,
        typname AS udt_name, 'NO' AS is_identity, 'NEVER' AS is_generated, 'NO' AS is_updatable
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_type t ON t.oid = atttypid, pg_database
    ORDER BY attrelid, attnum;
CREATE VIEW table_constraints AS
    SELECT datname AS constraint_catalog, nspname AS constraint_schema, conname AS constraint_name,
        datname AS table_catalog, nspname AS table_schema, relname AS table_name,
        iif(contype = 'p', 'PRIMARY KEY', 'FOREIGN KEY') AS constraint_type
    FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace, pg_database;
CREATE VIEW key_column_usage AS
    SELECT datname AS constraint_catalog, nspname AS constraint_schema, conname AS constraint_name,
        datname AS table_catalog, nspname AS table_schema, relname AS table_name, attname AS column_name,
        part.key + 1 AS ordinal_position
    FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace,
        json_each(CAST(conkey AS text)) part JOIN pg_attribute ON attrelid = conrelid AND attnum = part.value,
        pg_database;
