// A stop test's totals. The generator defines FOR_EACH_TOTAL(X), as X(index, KIND, first word), and
// then `tally`, which takes one cell's fields as they are now and as they were a step before.

#define TOTAL_MEMBER(i, kind, word) TYPE_##kind total##i;
typedef struct {
  FOR_EACH_TOTAL(TOTAL_MEMBER)
} totals;

#define CELL_PARAMETER(field) , real now##field, real before##field
#define CELL_ARGUMENT(field) , now##field, before##field
#define TALLY_PARAMETERS \
  totals *own, UNIFORM_PARAMETERS, int y, int x, int level FOR_EACH_TALLIED(CELL_PARAMETER)
#define TALLY(y, x) tally(&own, UNIFORMS, y, x, steps FOR_EACH_TALLIED(CELL_ARGUMENT))

#define TOTALS_PARAMETERS , global ulong* words, long first_word
#define SEND_TOTAL(i, kind, word) SEND_##kind(words + first_word + word, own.total##i);
