//! Schemas through the public interface: fields, the builder, the derives and the file.

mod derives;
