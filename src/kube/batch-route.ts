/** The route at which our proxy takes several writes in one request, and how it says that it does. */
export const BATCH_PATH = '/batch'
/** On the proxy's answers to reads. */
export const BATCH_HEADER = 'headroom-batch'
