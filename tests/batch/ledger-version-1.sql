-- A ledger in format 1. Every later release must open it, so never change this file.
PRAGMA user_version = 1;
CREATE TABLE inputs (name BLOB, source BLOB, expected INTEGER NOT NULL, run INTEGER NOT NULL,
    status TEXT NOT NULL, detail BLOB NOT NULL, summary TEXT, PRIMARY KEY (name, source))
    WITHOUT ROWID;
CREATE TABLE results (name BLOB PRIMARY KEY, source BLOB NOT NULL, record TEXT NOT NULL);
INSERT INTO inputs VALUES (CAST('a.png' AS BLOB), CAST('/archive/a.png' AS BLOB), 1, 1, 'done', X'',
    '{"glare_fraction":0.125,"repaired_fraction":null,"width":96,"height":72,"frames":1,"device":"cpu"}');
INSERT INTO inputs VALUES (CAST('b.png' AS BLOB), CAST('/archive/b.png' AS BLOB), 1, 1, 'done', X'',
    '{"glare_fraction":0.25,"repaired_fraction":null,"width":96,"height":72,"frames":1,"device":"cpu"}');
INSERT INTO results VALUES (CAST('a.png' AS BLOB), CAST('/archive/a.png' AS BLOB),
    '{"stamp":[15,1798000000000000000,1798000000000000000],"sha256":"6c4b94d56f6403d02eb020d25d2ef5adc4a8a290744edd9b08f03a9919dc53b8","products":{"mask png":{"recipe":"0.1.0 {\"preset\":\"clinical\",\"sensitivity\":0.5,\"strength\":1.0,\"bits\":null,\"frame\":null}","summary":{"glare_fraction":0.125,"repaired_fraction":null,"width":96,"height":72,"frames":1,"device":"cpu"},"files":[{"ending":"mask.png","size":8,"modified_ns":1798000001000000000,"crc32":2700991622}]}}}');
