package prompt

import (
	"iter"
	"slices"
)

// commaBacktrackLimit is the number of tokens at the end of a full chunk that are searched for a comma to split after.
const commaBacktrackLimit = 20

// spanToken is a Token with its position in the parsed prompt.
type spanToken struct {
	Token
	span        *textSpan
	indexInSpan int
}

// chunkPacker distributes tokens over consecutive chunk bodies, which lack the special tokens.
type chunkPacker struct {
	capacity        int
	commaIDs        []int
	completedChunks [][]spanToken
	currentChunk    []spanToken
}

// packChunks returns the chunk bodies, and the first token that exceeds MaxChunks, or nil.
func (t ChunkTokenizer) packChunks(parsed parsedPrompt) (bodies [][]spanToken, firstTruncated *spanToken) {
	packer := chunkPacker{capacity: t.chunkCapacity(), commaIDs: t.Tokenizer.TokenizeText(",")}
	for i := range parsed.spans {
		span := &parsed.spans[i]
		if span.kind == chunkBreakSpan {
			packer.endChunkAt(len(packer.currentChunk))
		}
		for group := range t.tokenizeSpan(parsed, span) {
			packer.addGroup(group)
			if len(packer.completedChunks) >= MaxChunks {
				truncated := slices.Concat(append(packer.completedChunks[MaxChunks:], packer.currentChunk)...)
				return packer.completedChunks[:MaxChunks], &truncated[0]
			}
		}
	}
	if len(packer.currentChunk) > 0 || len(packer.completedChunks) == 0 {
		packer.endChunkAt(len(packer.currentChunk))
	}
	return packer.completedChunks[:min(len(packer.completedChunks), MaxChunks)], nil
}

// tokenizeSpan yields the tokens of span in groups that are not split between chunks: single tokens for text, and up
// to chunkCapacity vectors for an embedding.
func (t ChunkTokenizer) tokenizeSpan(parsed parsedPrompt, span *textSpan) iter.Seq[[]spanToken] {
	var tokens []spanToken
	if span.kind == plainTextSpan {
		for i, id := range t.Tokenizer.TokenizeText(parsed.spanText(*span)) {
			tokens = append(tokens, spanToken{ID: id, Weight: span.weight, span: span, indexInSpan: i})
		}
		return slices.Chunk(tokens, 1)
	}
	if embedding := t.Embeddings[span.embeddingName]; span.kind == embeddingSpan && len(embedding.Data) > 0 {
		for vector := range slices.Chunk(embedding.Data, embedding.Shape[len(embedding.Shape)-1]) {
			tokens = append(tokens, spanToken{Weight: span.weight, EmbeddingVector: vector, span: span})
		}
	}
	return slices.Chunk(tokens, t.chunkCapacity())
}

// chunkCapacity returns the number of tokens in a chunk besides BOS and EOS.
func (t ChunkTokenizer) chunkCapacity() int { return max(t.ChunkLength-2, 1) }

func (p *chunkPacker) addGroup(group []spanToken) {
	if len(p.currentChunk) == p.capacity && !p.isComma(group[0]) {
		p.endChunkAt(p.findSplitIndex())
	}
	if len(p.currentChunk)+len(group) > p.capacity {
		p.endChunkAt(len(p.currentChunk))
	}
	p.currentChunk = append(p.currentChunk, group...)
}

// findSplitIndex returns the index after the last comma within commaBacktrackLimit, or else the chunk's length.
func (p *chunkPacker) findSplitIndex() int {
	for index := len(p.currentChunk); index > max(len(p.currentChunk)-commaBacktrackLimit, 0); index-- {
		if p.isComma(p.currentChunk[index-1]) {
			return index
		}
	}
	return len(p.currentChunk)
}

func (p *chunkPacker) isComma(token spanToken) bool {
	return token.EmbeddingVector == nil && slices.Contains(p.commaIDs, token.ID)
}

// endChunkAt completes the current chunk, and moves its tokens from index on to the next.
func (p *chunkPacker) endChunkAt(index int) {
	p.completedChunks = append(p.completedChunks, p.currentChunk[:index])
	p.currentChunk = p.currentChunk[index:]
}
