//! The places where source files are kept, behind one blocking interface.

mod local;
mod ranged;
mod seam;

pub use local::LocalStore;
pub use ranged::{RangeReader, RangedFile};
pub use seam::{Entry, FileInfo, FileReader, FileStore, FolderFilter, Listing, join, read_error};
