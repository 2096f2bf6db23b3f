//! Sheets, and update sheets.

use super::*;

/// Saves `a.xlsx` with sheets given as a Python dictionary of rows, after running `more` on `book`.
fn save(project: &Project, sheets: &str, more: &str) {
    let script = format!(
        "import openpyxl, datetime as dt\nbook = openpyxl.Workbook()\nbook.remove(book.active)\n\
         for name, rows in {sheets}.items():\n    sheet = book.create_sheet(name)\n    for row in rows: sheet.append(row)\n\
         {more}\nbook.save('a.xlsx')"
    );
    make_files(project, &script);
}

#[test]
fn serials_follow_the_workbook_s_date_system() {
    let project = table("a.xlsx", "");
    for (serial, epoch) in [(45000, "WINDOWS_EPOCH"), (43538, "MAC_EPOCH")] {
        let more = format!("sheet['A2'].number_format = 'yyyy-mm-dd'\nbook.epoch = openpyxl.utils.datetime.{epoch}");
        save(&project, &format!("{{'S': [['day'], [{serial}]]}}"), &more);
        project.load("S.t");
        assert_eq!(rows(&project), ["2023-03-15"]);
    }
}

#[test]
fn cells_keep_their_values_below_a_title() {
    let project = table("a.xlsx", "");
    let sheets = "{'Data': [['Price list'], [], [None, 'id', 'sku', 'price', 'at', 'open', 'ok', 'sum'], \
        [None, 1, '007', 1.234, dt.datetime(2024, 1, 31, 10, 30), dt.time(8, 15), True, '=1+1'], [], \
        [None, 2, 12, '#DIV/0!', dt.date(2024, 2, 1), None, False]], 'Notes': [['x']]}";
    save(&project, sheets, "");
    try_load(&project).ok().says(&["row 3", "`Notes`", "NULL: D6", "NULL: H4"]);
    assert_eq!(rows(&project), ["1,007,1.234,2024-01-31T10:30:00,08:15:00,true,", "2,12,,2024-02-01T00:00:00,,false,"]);
}

#[test]
fn an_update_sheet_is_matched_by_name() {
    let project = table("a.xlsx", "sheet = \"all\"\nkey = [\"id\"]\nincremental = { update_sheet = \"Changes\" }");
    save(&project, "{'Changes': [['n', 'id'], [5, 2], [6, 3]], 'All': [['id', 'n'], [1, 1], [2, 2]]}", "");
    project.load("S.t");
    project.load("S.t");
    assert_eq!(rows(&project), ["1,1", "2,5", "3,6"]);
    save(&project, "{'Changes': [['n', 'id'], [5, 2], ['six', 3]]}", "");
    try_load(&project).fails(1, &["data/a.xlsx, sheet `Changes`, row 3", "`six`"]);
    project.silt(&["load", "--full"]).fails(1, &["no sheet `all`", "`Changes`"]);
}

#[test]
fn without_a_key_an_update_sheet_is_appended_once_though_other_sheets_change() {
    let project = table("a.xlsx", "incremental = { update_sheet = \"New\" }");
    save(&project, "{'New': [['n'], [2]], 'All': [['n'], [1]]}", "");
    project.load("S.t");
    project.load("S.t");
    save(&project, "{'New': [['n'], [2]], 'All': [['n'], [1], [2]]}", "");
    project.load("S.t");
    assert_eq!(rows(&project), ["1", "2"]);
}

#[test]
fn a_workbook_that_unpacks_beyond_the_limit_or_is_cut_short_is_refused() {
    let project = table("a.xlsx", "");
    save(&project, "{'S': [['n'], [1]]}", "");
    let mut content = std::fs::read(project.path("data/a.xlsx")).unwrap();
    project.write("data/a.xlsx", &content[..content.len() / 2]);
    try_load(&project).fails(1, &["data/a.xlsx", "cannot be read as a workbook"]);
    let entry = content.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    content[entry + 24..entry + 28].copy_from_slice(&2_000_000_000_u32.to_le_bytes());
    project.write("data/a.xlsx", content);
    try_load(&project).fails(1, &["more than 1 GB"]);
}
