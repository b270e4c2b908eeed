//! What must be the same in memory, in a folder of the host, and on Linux itself.

use std::fs::{self, File};
use std::io::{self, ErrorKind::*, IoSlice, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, symlink};
use std::path::Path;

fn kind<T>(result: io::Result<T>) -> io::ErrorKind {
    result.err().expect("it must fail").kind()
}

/// It leaves `folder` with the one file `kept`.
pub fn exercise(folder: &Path) -> io::Result<()> {
    let at = |name: &str| folder.join(name);
    let large: Vec<_> = (0..1_000_000).map(|index| (index % 251) as u8).collect();
    fs::create_dir_all(at("a/b c/é"))?;
    fs::write(at("a/large"), &large)?;
    fs::copy(at("a/large"), at("a/b c/../copy"))?;
    assert!(fs::read(at("a/copy"))? == large);
    let parts = [IoSlice::new(b"head"), IoSlice::new(&large)];
    assert_eq!(File::create(at("a/copy"))?.write_vectored(&parts)?, 4 + large.len());
    assert_eq!(File::open(at("a/copy"))?.read(&mut vec![0; 2 * large.len()])?, 4 + large.len());

    let mut file = File::options().read(true).write(true).create_new(true).open(at("a/small"))?;
    file.write_all(b"one")?;
    File::options().append(true).open(at("a/small"))?.write_all(b" two")?;
    file.write_all_at(b"!", 8)?;
    assert_eq!(
        (file.seek(SeekFrom::End(-2))?, fs::read(at("a/small"))?),
        (7, b"one two\0!".into())
    );
    file.set_len(7)?;
    file.sync_all()?;

    symlink("../small", at("a/b c/link"))?;
    symlink("loop", at("a/loop"))?;
    assert_eq!(fs::canonicalize(at("a/b c/link"))?, fs::canonicalize(at("a/small"))?);
    assert!(fs::read(at("a/loop")).is_err() && at("a/loop").is_symlink());
    let mut names: Vec<_> = fs::read_dir(at("a"))?.map(|it| it.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["b c", "copy", "large", "loop", "small"]);

    assert_eq!(kind(File::create_new(at("a/small"))), AlreadyExists);
    assert_eq!(kind(File::open(at("a/none/small"))), NotFound);
    assert_eq!(kind(File::open(at("a/small/more"))), NotADirectory);
    assert_eq!(kind(fs::write(at("a"), "")), IsADirectory);
    assert_eq!(kind(fs::remove_dir(at("a"))), DirectoryNotEmpty);
    assert_eq!(kind(fs::rename(at("a"), at("a/b c/inside"))), InvalidInput);
    assert!(File::open(at("a/small"))?.write(b"no").is_err());

    fs::hard_link(at("a/small"), at("a/second"))?;
    fs::rename(at("a/second"), at("kept"))?;
    let mut removed = File::open(at("a/large"))?;
    fs::remove_dir_all(at("a"))?;
    assert_eq!(removed.read_to_end(&mut Vec::new())?, large.len());
    assert_eq!(fs::read_to_string(at("kept"))?, "one two");
    Ok(())
}
