const MOST_TERMS = 40;

/** Scripts written without spaces. Each character is indexed as a word, so that any part can be found. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu;

/** Stop words, which say nothing of a task's subject. They include the stock words of lessons that runs write. */
const EMPTY_WORDS = new Set(
  `a about add after all an and any are as at attempt be bug but by can change changed changing check code do does each
  every exited fail failed failing fails file fix for from get goal had has have how if implement in into is issue it its
  js let make more my new no not now of on one or our pass passed passes passing py run should so src support test tests
  than that the their them then there these this to ts up update use was we were what when which will with work you`.split(
    /\s+/,
  ),
);

const fold = (text: string) =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/(?<=\p{L})\+\+/gu, "plusplus")
    .replace(/(?<=\p{L})#(?!\w)/gu, "sharp");

/** Normalises text for the full-text index. */
export const indexed = (text: string) => fold(text).replace(UNSPACED, " $& ");

const wordsOf = (text: string) => fold(text).match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];

/** Quotes words as FTS5 phrases. They hold only letters and digits, so nothing in them is read as FTS5 syntax. */
const phrases = (words: string[]) => [...new Set(words)].slice(0, MOST_TERMS).map((word) => `"${indexed(word)}"`);

/** An FTS5 query for any of these texts, each as a phrase. Null if none has a word. */
export const phraseQuery = (texts: string[]) =>
  phrases(texts.map((text) => wordsOf(text).join(" ")).filter(Boolean)).join(" OR ") || null;

/** An FTS5 query that matches any word of the text. `foo-bar` also matches as a phrase, which ranks higher. */
export const searchQuery = (text: string) => phraseQuery([...wordsOf(text), ...text.split(/\s+/)]);

export const subjectWords = (text: string) => wordsOf(text).filter((word) => word.length > 1 && !EMPTY_WORDS.has(word));

const segmenter = new Intl.Segmenter("en", { granularity: "word" });

/** The words that say what a task is about, as FTS5 phrases. */
export const subjectPhrases = (text: string) =>
  phrases(subjectWords(Array.from(segmenter.segment(fold(text)), ({ segment }) => segment).join(" ")));
