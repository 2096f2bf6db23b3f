//! Turns a file's bytes into UTF-8.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, OnceLock};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use siltline_change::SourceError;

use super::notes::Notes;
use super::window::count_lines;
use crate::stores::FileReader;

/// How much text, from its first byte beyond ASCII, an encoding is told from.
const EVIDENCE_BYTES: u64 = 64 * 1024;

pub const ENCODING_CURE: &str = "save the file as UTF-8, or name its encoding with `csv = { encoding = \"…\" }`";

/// The encoding that a user means by a name such as `utf8`, `Latin-1` or `UTF_16LE`.
pub fn by_name(name: &str) -> Option<&'static Encoding> {
    let name = name.to_lowercase();
    let name = name.trim_end_matches("-sig").trim_end_matches("-bom");
    let windows_name = match name {
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        other => other,
    };
    let spellings = [windows_name.to_owned(), name.replace('_', "-"), name.replace(['-', '_'], "")];
    spellings.iter().find_map(|spelling| Encoding::for_label_no_replacement(spelling.as_bytes()))
}

/// The encoding that a file's first bytes give away, and the length of its byte-order mark.
pub fn by_first_bytes(head: &[u8]) -> Option<(&'static Encoding, usize)> {
    Encoding::for_bom(head).or(match head {
        [1..=127, 0, 1..=127, 0, ..] => Some((UTF_16LE, 0)),
        [0, 1..=127, 0, 1..=127, ..] => Some((UTF_16BE, 0)),
        _ => None,
    })
}

enum State {
    /// Nothing but ASCII so far, which all the likely encodings share.
    Ascii,
    /// The parsers check it, as they can name the line.
    Utf8,
    Decoding(Box<Decoding>),
}

struct Decoding {
    decoder: Decoder,
    /// Text that has been decoded and not yet read.
    ready: Cursor<Vec<u8>>,
    finished: bool,
}

/// A stream as UTF-8. Bytes that its encoding has no meaning for are an error, never replaced.
pub struct Utf8Reader {
    input: FileReader,
    state: State,
    /// The line breaks passed so far, unless the stream is UTF-8.
    lines: u64,
    guessed: Arc<OnceLock<&'static Encoding>>,
    name: Arc<str>,
    notes: Arc<Notes>,
}

impl Utf8Reader {
    /// `input` is past any byte-order mark.
    pub fn new(input: FileReader, encoding: Option<&'static Encoding>, name: Arc<str>, notes: Arc<Notes>) -> Self {
        Self { input, state: encoding.map_or(State::Ascii, State::of), lines: 0, guessed: Arc::default(), name, notes }
    }

    /// Is set once the stream turns out to be in another encoding than UTF-8.
    pub fn transcodes(&self) -> Arc<OnceLock<&'static Encoding>> {
        Arc::clone(&self.guessed)
    }

    /// `start` is the part of the stream that has been read but not handed on.
    fn detect(&mut self, mut start: Vec<u8>) -> io::Result<()> {
        let is_all = (self.input.by_ref().take(EVIDENCE_BYTES).read_to_end(&mut start)? as u64) < EVIDENCE_BYTES;
        let encoding = if is_utf8(&start) { UTF_8 } else { guess(&start, is_all) };
        if encoding != UTF_8 {
            self.guessed.get_or_init(|| encoding);
            let message =
                format!("it is not UTF-8 and was read as {}; if that is wrong, {ENCODING_CURE}", encoding.name());
            self.notes.add("encoding", &self.name, message);
        }
        let rest = std::mem::replace(&mut self.input, Box::new(io::empty()));
        (self.input, self.state) = (Box::new(Cursor::new(start).chain(rest)), State::of(encoding));
        Ok(())
    }
}

/// A few bad bytes among many good characters are damage to UTF-8, not another encoding.
fn is_utf8(text: &[u8]) -> bool {
    match simdutf8::compat::from_utf8(text) {
        Err(error) if error.error_len().is_some() => {
            let beyond_ascii = |text: &str| text.chars().filter(|character| !character.is_ascii()).count();
            let counts = text.utf8_chunks().map(|chunk| (beyond_ascii(chunk.valid()), chunk.invalid().len()));
            let (good, bad) = counts.fold((0, 0), |sums, counts| (sums.0 + counts.0, sums.1 + counts.1));
            good > 2 * bad
        }
        _ => true,
    }
}

fn guess(text: &[u8], is_all: bool) -> &'static Encoding {
    let first = Encoding::ascii_valid_up_to(text);
    let end = text.len().min(first + EVIDENCE_BYTES as usize);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&text[..end], is_all && end == text.len());
    detector.guess(None, Utf8Detection::Deny)
}

impl State {
    fn of(encoding: &'static Encoding) -> Self {
        if encoding == UTF_8 {
            return Self::Utf8;
        }
        let decoder = encoding.new_decoder_without_bom_handling();
        Self::Decoding(Box::new(Decoding { decoder, ready: Cursor::default(), finished: false }))
    }
}

impl Read for Utf8Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let decoding = match &mut self.state {
            State::Utf8 => return self.input.read(buffer),
            State::Decoding(decoding) => decoding,
            State::Ascii => {
                let count = self.input.read(buffer)?;
                if buffer[..count].is_ascii() {
                    self.lines += memchr::memchr_iter(b'\n', &buffer[..count]).count() as u64;
                    return Ok(count);
                }
                self.detect(buffer[..count].to_vec())?;
                return self.read(buffer);
            }
        };
        loop {
            let count = decoding.ready.read(buffer)?;
            if count > 0 || decoding.finished || buffer.is_empty() {
                return Ok(count);
            }
            let mut bytes = Vec::new();
            decoding.finished = self.input.by_ref().take(EVIDENCE_BYTES).read_to_end(&mut bytes)? == 0;
            let mut text =
                vec![0; decoding.decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0)];
            let (result, _, written) =
                decoding.decoder.decode_to_utf8_without_replacement(&bytes, &mut text, decoding.finished);
            text.truncate(written);
            self.lines += count_lines(&text) - u64::from(text.ends_with(b"\r") && result == DecoderResult::InputEmpty);
            if result != DecoderResult::InputEmpty {
                let location = format!("{}, line {}", self.name, self.lines + 1);
                return Err(io::Error::other(not_text(&location, decoding.decoder.encoding())));
            }
            decoding.ready = Cursor::new(text);
        }
    }
}

pub fn not_text(location: &str, encoding: &'static Encoding) -> SourceError {
    SourceError::Input(format!("{location}: these bytes are not {} text; {ENCODING_CURE}", encoding.name()))
}
